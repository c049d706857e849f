# Source this from bash or zsh to build and run against the virtual CANN, as with the vendor's
# set_env.sh. `plait env` prints the same for any POSIX shell.
ASCEND_HOME_PATH="$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE:-$0}")" && pwd -P)"
export ASCEND_HOME_PATH
export ASCEND_DIR="$ASCEND_HOME_PATH"
export ASCEND_TOOLKIT_HOME="$ASCEND_HOME_PATH"
export ASCEND_OPP_PATH="$ASCEND_HOME_PATH/opp"
export LD_LIBRARY_PATH="$ASCEND_HOME_PATH/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PYTHONPATH="$ASCEND_HOME_PATH/python${PYTHONPATH:+:$PYTHONPATH}"
