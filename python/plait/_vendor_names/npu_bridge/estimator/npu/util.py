from plait._tensorflow import version_1 as _version_1
from plait._tensorflow.iterations import *

_version_1.enable()
