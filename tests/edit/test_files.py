import os

import pytest

from symident import InputError
from symident.edit import files


@pytest.mark.skipif(os.name != "posix", reason="permissions and links are those of POSIX")
def test_saving_keeps_the_link_the_permissions_and_the_line_endings(tmp_path):
    path, link = tmp_path / "model.txt", tmp_path / "link.txt"
    path.write_bytes(b"\xef\xbb\xbfY -> R_Y\r\n")
    path.chmod(0o640)
    link.symlink_to(path)
    session = files.opened(link)
    text, version = session.read()
    session.save(f"{text}Z -> Y\n", version)
    assert path.read_bytes() == b"\xef\xbb\xbfY -> R_Y\r\nZ -> Y\r\n"
    assert (path.stat().st_mode & 0o777, link.is_symlink()) == (0o640, True)


def test_a_file_that_was_made_elsewhere_is_not_replaced(tmp_path):
    path = tmp_path / "new.toml"
    session = files.opened(path)
    text, version = session.read()
    path.write_text("theirs")
    with pytest.raises(files.ChangedElsewhereError):
        session.save(text, version)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "theirs")


def test_a_catalog_entry_is_only_a_start():
    session = files.opened("shadow-variable")
    assert "verdict" not in session.read().text
    with pytest.raises(InputError, match="Download"):
        session.save("Y -> R_Y", "")


def test_the_command_refuses_what_it_cannot_open(run, tmp_path):
    for model in ("shadow-variabel", tmp_path, tmp_path / "absent" / "model.toml"):
        assert run("edit", model, "--no-browser").exit_code == 2
