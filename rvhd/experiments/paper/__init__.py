"""The results of the OnlineHD paper, reproduced and set beside the published figures."""
