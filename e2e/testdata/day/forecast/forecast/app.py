import os
import sqlite3

import requests
from flask import Flask

from forecast import sources

app = Flask(__name__)
app.secret_key = os.environ["SECRET_KEY"]


def pairs(degrees):
    return 200 - 10 * degrees


@app.get("/demand")
def demand():
    return {"pairs": pairs(sources.temperature())}


@app.get("/stock")
def stock():
    return sources.stock()


@app.cli.command()
def record():
    """Keep today's guess, and write all guesses to report.csv."""
    with sqlite3.connect("forecast.db") as db, open("report.csv", "w") as report:
        db.execute("create table if not exists guesses (day, pairs)")
        db.execute("insert into guesses values (date(), ?)", [demand()["pairs"]])
        report.writelines(f"{day},{count}\n" for day, count in db.execute("select * from guesses"))


@app.cli.command()
def mail():
    """Send today's guess to the buyers."""
    headers = {"Authorization": "Bearer " + os.environ["SENDGRID_API_KEY"]}
    print(requests.post("https://api.sendgrid.com/v3/mail/send", json=demand(), headers=headers, timeout=30).text)
