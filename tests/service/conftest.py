import pytest

from nextlabel.demo.services import USER
from stage import log_in


@pytest.fixture
def page(browser, studio):
    return log_in(browser, studio, USER, studio.password)
