import pandas as pd
import pytest
from markdown_it import MarkdownIt

from reports import markdown
from reports.document import BulletList, CodeBlock, Document, Section, Summary, Table

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize(
    "text",
    [
        *("<script>alert(1)</script>", "a|b", r"a\|b", "*a* _b_ `c` ~~d~~", "&amp;", "$x$"),
        *("[red](x)", "![a](b)", "[red]: x", "# a", "> a", "- a", "---", "1. a", "=1+1", "売上"),
    ],
)
def test_escaped_text_round_trips_through_a_parser(text):
    blocks = [text, BulletList((text,)), Table(pd.DataFrame({text: [text]}), text)]
    page = markdown.render_markdown(
        Document(Summary(text, text, text), None, [Section(text, blocks)])
    )
    inlines = [token.children for token in PARSER.parse(page.decode()) if token.type == "inline"]
    parsed = [[(part.type, part.content) for part in parts] for parts in inlines]
    assert parsed == [[("text", text)]] * 9


def test_code_fence_is_longer_than_backticks_in_the_code():
    code = "name = '''\n```\n'''"
    page = markdown.render_markdown(
        Document(Summary("a", "", ""), None, [Section("b", [CodeBlock(code)])])
    )
    assert [t.content for t in PARSER.parse(page.decode()) if t.type == "fence"] == [f"{code}\n"]


@pytest.mark.parametrize(("is_sortable", "is_complete"), [(True, False), (False, True)])
def test_only_sortable_tables_are_truncated(is_sortable, is_complete):
    table = Table(
        pd.DataFrame({"x": ["one", "two"]}), is_featured=[True, False], is_sortable=is_sortable
    )
    page = markdown.render_markdown(Document(Summary("a", "", ""), None, [Section("b", [table])]))
    assert (b"two" in page, b"1 of 2 rows" in page) == (is_complete, not is_complete)
