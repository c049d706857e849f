"""The toolkit's sitecustomize, as programs that do not use torch_npu see it."""

import os


def test_the_users_sitecustomize_still_runs(launch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OWNER = 'user'\n")
    program = "import sitecustomize; print(sitecustomize.OWNER)"
    job = launch("-c", program, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert (job.stdout, job.stderr) == ("user\n", "")


def test_nothing_else_is_imported(launch):
    program = "import sys; print(*sys.modules)"
    env = {**os.environ, "PYTHONPATH": ""}
    inside, outside = (launch("-c", program, topology=each, env=env) for each in ("ideal", None))
    added = set(inside.stdout.split()) - set(outside.stdout.split())
    assert added - {"sitecustomize"} == {"plait_torch_npu"}


def test_torch_npu_on_a_real_toolkit_is_left_alone(launch, tmp_path):
    for name in "libascendcl.so", "torch_npu.py":
        (tmp_path / name).touch()
    program = (
        "import os, sys; os.environ['LD_LIBRARY_PATH'] = os.getcwd(); import torch_npu; "
        "print('plait_torch_npu.preparation' in sys.modules)"
    )
    assert launch("-c", program, cwd=tmp_path).stdout == "False\n"
