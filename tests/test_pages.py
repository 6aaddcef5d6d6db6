import pytest
from support import pages

NOT_CODE = ("text", "json", "csv", "math", "mermaid")


@pytest.mark.after_all_others
def test_every_block_of_code_in_the_docs_was_read_by_a_test():
    if pages.SKIPPED:
        pytest.skip(f"a skipped test may have left blocks unread: {pages.SKIPPED[0]}")
    names = ["README.md", *(str(path.relative_to(pages.ROOT)) for path in pages.ROOT.glob("docs/**/*.md"))]
    unread = [
        f"{block.page}, under {block.heading!r}: {block.text.splitlines()[0]}"
        for name in names
        for block in pages.all_blocks(name)
        if block.language not in NOT_CODE and block not in pages.READ
    ]
    assert not unread, "no test got these from support.pages:\n" + "\n".join(unread)
