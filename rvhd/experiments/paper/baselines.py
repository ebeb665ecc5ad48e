"""The SVM and AdaBoost that the paper compares with. scikit-learn fits them, on the host.

They get the scaled columns that the simulated models get. A large data set is first reduced to its
principal components, which keeps both quick without taking samples from them. Only past 100,000
samples, where an SVM would take hours, do they get a share.
"""

from threadpoolctl import threadpool_limits

from rvhd.errors import RvhdError
from rvhd.experiments.portable import fingerprint
from rvhd.experiments.study import Study
from rvhd.learn.data.dataset import Dataset
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.sampling import used_share
from rvhd.learn.tuning import choose_scaling

NAMES = ("SVM", "AdaBoost")
#: A data set of more values than this is reduced to `_COMPONENTS` columns.
_LARGE_VALUES = 10_000_000
_COMPONENTS = 48
_MAX_SAMPLES = 100_000


def key(study: Study, name: str) -> str:
    from importlib.metadata import version

    return fingerprint(study.data_digest, study.code_digest, name, version("scikit-learn"))


def accuracy(data: Dataset, name: str) -> float | RvhdError:
    from sklearn.decomposition import PCA
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    if name == "SVM":
        model = SVC(C=10, cache_size=1000)
    else:
        # The usual one-split trees cannot tell many classes apart.
        tree = DecisionTreeClassifier(max_depth=12, min_samples_leaf=2, max_features="sqrt")
        model = AdaBoostClassifier(tree, n_estimators=100, random_state=0)
    data = used_share(data, min(1, _MAX_SAMPLES / len(data.y_train)), seed=0)
    with threadpool_limits(1):
        try:
            scaling = choose_scaling(data, Settings(bandwidth=1))
            train, test = scaling.normalise(data.x_train), scaling.normalise(data.x_test)
            if train.size > _LARGE_VALUES and min(train.shape) > _COMPONENTS:
                components = PCA(_COMPONENTS, random_state=0).fit(train)
                train, test = components.transform(train), components.transform(test)
            return float(model.fit(train, data.y_train).score(test, data.y_test))
        except (RvhdError, ValueError) as error:
            return RvhdError(f"{data.name}: {name} cannot be fitted: {error}")
