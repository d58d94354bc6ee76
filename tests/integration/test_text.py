"""Escaping of names and labels in HTML reports. tests/plot covers the same for plots."""

from html.parser import HTMLParser

import pytest

import logitcore as lc

NAMES = ["<script>alert(1)</script>", "$a_b$ & \\frac", "العمر 年齢"]
pytestmark = pytest.mark.filterwarnings("ignore::logitcore.AliasWarning")


class TextCollector(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize("method", [lc.fit, lc.stepwise, lc.mcmc, lc.laplace, lc.rjmcmc])
def test_html_report_escapes_markup(method, family):
    wells = lc.datasets.wells()
    X = wells[["arsenic", "distance", "association"]].set_axis(NAMES, axis=1)
    X[NAMES[2]] = X[NAMES[2]].map({"no": "<i>no", "yes": "<i>yes"})
    y = wells["switch"].map({"no": "<b>no", "yes": "<b>yes"}).rename("<u>y")
    options = {"event": "<b>yes"} if family == "binomial" else {"family": family}
    page = TextCollector(method(X, y, **options)._repr_html_())
    assert not page.tags & {"script", "i", "b", "u"}
    assert all(name in page.text for name in [*NAMES, "<b>yes"])
