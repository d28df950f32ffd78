import os

import requests

from forecast import config

WEATHER = "https://api.weather.example/data/2.5"


def temperature():
    params = {"q": config["city"], "appid": os.environ["WEATHER_API_KEY"]}
    return requests.get(f"{WEATHER}/weather.json", params=params, timeout=30).json()["temp"]


def holidays():
    return requests.get(config["holidays"]["url"], timeout=30).text


def stock():
    headers = {"Authorization": "Token " + os.environ["WAREHOUSE_TOKEN"]}
    return requests.get(os.environ["WAREHOUSE_URL"] + "/stock", headers=headers, timeout=30).text
