"""Finding files, and the classes that their folders stand for."""

from pathlib import PurePosixPath

import pytest

import ecc
from ecc.data.readers.folders import class_folders, opened_folder, split_folders


def placed(names, find=class_folders, **settings):
    return tuple(" ".join(map(str, part.values())) for part in find(map(PurePosixPath, names.split()), **settings))


@pytest.mark.parametrize(
    "names, training, test",
    [
        ("a/1 b/2 loose", "a/1 b/2", ""),
        ("all/set/a/1 all/set/b/ann/2 all/set/loose", "a/1 b/ann/2", ""),
        ("Test/a/3 Train/a/1 Train/b/2", "a/1 b/2", "a/3"),
        ("set/TRAINING/a/1 set/TRAINING/b/2 set/Validation/b/3", "a/1 b/2", "b/3"),
        ("test/a/4 train/a/1 train/b/2 valid/b/3", "a/1 b/2 b/3", "a/4"),
        ("seg_test/seg_test/a/3 seg_train/seg_train/a/1 seg_train/seg_train/b/2", "a/1 b/2", "a/3"),
        ("extra/a/4 notes/5 test/a/3 train/a/1 train/b/2", "a/4 a/1 b/2", "a/3"),
        ("test/4 train/a/1 train/b/2 val/a/3", "a/1 b/2", "a/3"),
        ("bus/1 test/2 train/3", "bus/1 test/2 train/3", ""),
        ("bus/red/1 train/red/2 train/blue/3", "bus/red/1 train/red/2 train/blue/3", ""),
        ("test/1 train/2", "", ""),
    ],
)
def test_the_classes_are_the_folders_inside_wrappers_and_parts(names, training, test):
    assert placed(names) == (training, test)


def test_a_known_class_is_no_wrapper():
    assert placed("new/a/ann/1 new/a/bob/2", known=["a", "b"]) == ("a/ann/1 a/bob/2", "")


def test_parts_need_no_class_folders_where_names_give_the_labels():
    assert placed("set/testing/a.2 set/training/a.1", split_folders) == ("a.1", "a.2")
    assert placed("a.1 more/b.1", split_folders) == ("a.1 more/b.1", "")


def test_linked_folders_are_followed_and_loops_are_not(tmp_path):
    for name in ("set/a/1", "elsewhere/2"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    for link, target in {"set/b": "elsewhere", "set/a/up": "set", "set/a/top": ".", "elsewhere/back": "set"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    with opened_folder(tmp_path / "set") as files:
        assert [*map(str, files)] == ["a/1", "b/2"]


@pytest.mark.parametrize("target", ["unplugged", "b"])
def test_a_broken_link_is_named(tmp_path, target):
    (tmp_path / "b").symlink_to(tmp_path / target)
    with pytest.raises(ecc.EccError, match=f"b is a link to .*{target}"), opened_folder(tmp_path):
        pass
