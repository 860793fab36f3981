from pathlib import Path

import pytest

from dqn.errors import UserError
from dqn.study.reference import read_references

HEADER = "game,source,frames,mean,min,max"


def read(text):
    Path("curves.csv").write_bytes(text.encode())
    return read_references(Path("curves.csv"))


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\nqbert,a,1000000,1234.5,-2,2000\nqbert,a,2000000,7,6,8\n",
        f"\ufeff{HEADER}\r\nqbert,a,2000000,7,6,8\r\n,,,,,\r\nqbert,a,1.00E+06,1234.5,-2,2000",
        "Curves;;\n\nGame;Source;Frames;Mean;Min;Max\nQ*bert;a;1.000.000;1.234,5;−2;2.000\nqbert;a;2000000;7;6;8\n",
        f'{HEADER}\n"qbert", a ,"1,000,000","1,234.50",-2,"2,000"\nqbert,a,2000000,7,6,8\n',
        "note\tmax\tmin\tmean\tframes\tsource\tgame\n"
        "x\t2000\t-2\t1234,5\t1 000 000\ta\tqbert\n\t8\t6\t7\t2e6\ta\tqbert",
    ],
)
def test_files_as_spreadsheets_save_them(text):
    curve = read(text)["qbert"]["a"]
    assert [column.tolist() for column in curve] == [[250_000, 500_000], [1234.5, 7], [-2, 6], [2000, 8]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("game,frames\npong,1", "header row"),
        (HEADER, "no points"),
        (f"{HEADER}\npong,a,4,n/a,1,2", "line 2: 'n/a'"),
        (f"{HEADER}\npong,a,4,1,5,1,2", "line 2, has more cells"),
        (f"{HEADER}\npnog,a,4,1,1,2", "line 2.*Did you mean"),
        (f"{HEADER}\npong,a,4,1,1,2\npong,a,4,2,1,2", "same frames"),
        (f"{HEADER}\npong,a,4,1.234,1,2".replace(",", ";"), r"line 2.*1\.234"),
    ],
)
def test_what_is_unclear_is_named(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)
