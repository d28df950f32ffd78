from forecast import sources
from forecast.app import app, pairs


def test_cold_sells_more():
    assert pairs(0) > pairs(10)


def test_demand():
    assert app.test_client().get("/demand").json == {"pairs": 160}


def test_holidays():
    assert sources.holidays()
