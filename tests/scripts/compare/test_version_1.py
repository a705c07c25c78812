"""Real reports of format version 1, which every later version must open. Never remake them."""

from pathlib import Path

from reporting import run_command

RUN, PAIRED = (Path(__file__).parent / f"version-1/{name}.json" for name in ("run", "paired"))


def test_they_are_compared(compare):
    result = compare(PAIRED)
    assert (result.status, [row["verdict"] for row in result.json["cases"]]) == (0, ["faster"] * 2)
    assert [row["change"] for row in compare(RUN, RUN).json["cases"]] == [0, 0]


def test_they_are_drawn(tmp_path):
    assert run_command("report", RUN, PAIRED, "-o", tmp_path / "page.html").status == 0
    assert "14x14x16-16-k3" in (tmp_path / "page.html").read_text()
