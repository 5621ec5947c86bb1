import pytest

from benchmarks import bfcl
from benchmarks.command_line import run_plainly


def test_ctrl_c_ends_without_a_traceback(capsys):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(SystemExit) as ended:
        run_plainly("bfcl", interrupted)
    assert ended.value.code == 130
    assert capsys.readouterr().err == "bfcl: interrupted\n"


def test_a_wrong_folder_is_named_in_one_line(tmp_path):
    argv = [str(tmp_path / "nowhere"), "--out", str(tmp_path / "out.jsonl")]
    with pytest.raises(SystemExit, match=r"^bfcl: .*nowhere"):
        run_plainly("bfcl", lambda: bfcl.main(argv))


@pytest.mark.parametrize("flag", ["--limit", "--concurrency"])
def test_a_count_of_none_is_refused(tmp_path, capsys, flag):
    with pytest.raises(SystemExit):
        bfcl.main([str(tmp_path), "--out", str(tmp_path / "out.jsonl"), flag, "0"])
    assert f"{flag}: must be 1 or more" in capsys.readouterr().err
