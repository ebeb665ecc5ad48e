"""Print the seconds that the `onlinehd` package takes to encode and fit, on one thread."""

import sys
import time

import numpy as np
import onlinehd
import torch

torch.set_num_threads(1)
torch.manual_seed(0)
with np.load(sys.argv[1]) as data:
    features = torch.from_numpy(data["x_train"]).float()
    classes, labels = np.unique(data["y_train"], return_inverse=True)
features = torch.nn.functional.normalize(features)
model = onlinehd.OnlineHD(len(classes), features.shape[1], dim=4096)

start = time.perf_counter()
# Its default first pass gives NaN when a class is missing from the first 1% of the data.
model.fit(features, torch.from_numpy(labels), epochs=20, bootstrap=1.0)
print(time.perf_counter() - start)
