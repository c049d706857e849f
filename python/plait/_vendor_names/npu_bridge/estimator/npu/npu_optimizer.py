from plait.tensorflow import *
