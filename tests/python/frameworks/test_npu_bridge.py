import os
from pathlib import Path

import plait


def test_a_script_for_tensorflow_1_runs_unchanged(launch):
    folders = os.environ.get("PYTHONPATH"), Path(plait.__file__).parent / "_vendor_names"
    path = os.pathsep.join(str(folder) for folder in folders if folder)
    script = Path(__file__).with_name("tensorflow_version_1.py")
    job = launch(script, ranks=2, env={**os.environ, "PYTHONPATH": path})
    assert job.returncode == 0, job.stderr
    assert job.stdout.count("The rank has finished") == 2
