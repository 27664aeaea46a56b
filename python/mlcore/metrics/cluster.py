"""This is `sklearn.metrics.cluster`."""

import sys

from mlcore._hand_over import their_module

sys.modules[__name__] = their_module(__name__)
