"""Reading someone else's change, from a patch or from git."""

import subprocess

import pytest
from rewriting import Refusal
from xla_doctor._rewrite.adoption import both_sides

CHANGE = "--- {0}model.py\n+++ {0}model.py\n@@ -1 +1 @@\n-rate = 1\n+rate = 2\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "repository/project").mkdir(parents=True)
    (folder / "model.py").write_text("rate = 1\n")
    monkeypatch.chdir(folder)
    return folder


def sides_of(project, text):
    (patch := project.parent.parent / "mine.patch").write_text(text)
    return both_sides(patch, "mine.patch")


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=n", "-c", "user.email=n@localhost", *arguments], check=True)


@pytest.mark.parametrize("prefix", ["a/", "", "a/project/"])
def test_a_patch_is_read_with_any_prefix_and_also_once_it_is_applied(project, prefix):
    assert sides_of(project, CHANGE.format(prefix)) == ({}, {"model.py": b"rate = 2\n"})
    assert (project / "model.py").read_text() == "rate = 1\n"
    (project / "model.py").write_text("rate = 2\n")
    assert sides_of(project, CHANGE.format(prefix)) == ({"model.py": b"rate = 1\n"}, {})


def test_what_cannot_be_judged_is_refused(project):
    with pytest.raises(Refusal, match="does not apply"):
        sides_of(project, CHANGE.format("a/").replace("rate = 1", "size = 1"))
    with pytest.raises(Refusal, match="does not apply"):
        sides_of(project, "no patch at all\n")
    with pytest.raises(Refusal, match="is no file"):
        both_sides(None, "missing.patch")
    (project / "model.py").rename(project.parent / "model.py")
    (project / "model.py").symlink_to("../model.py")
    with pytest.raises(Refusal, match="is a link"):
        sides_of(project, CHANGE.format("a/"))


def test_revisions_are_read_from_a_folder_of_the_repository(project):
    git("init", "-q", "..")
    for text in ("rate = 1\n", "rate = 2\n"):
        (project / "model.py").write_text(text)
        git("add", ".")
        git("commit", "-qm", text)
    first, second = {"model.py": b"rate = 1\n"}, {"model.py": b"rate = 2\n"}
    assert both_sides(None, "HEAD~..HEAD") == both_sides(None, "HEAD~...") == (first, {})
    with pytest.raises(Refusal, match="changes nothing"):
        both_sides(None, "HEAD")
    (project / "model.py").write_text("rate = 3\n")
    assert both_sides(None, "HEAD~..") == (first, second)
    assert both_sides(None, "HEAD") == (second, {})
    assert sides_of(project, CHANGE.format("a/").replace("= 1", "= 3")) == ({}, second)
