import "dotenv/config";
import * as Sentry from "@sentry/node";
import express from "express";
import { db } from "./db.js";
import { archive, charge, reminder } from "./services.js";
import { vat } from "./tax.js";

Sentry.init({ dsn: process.env.SENTRY_DSN, sendClientReports: false });

const app = express();
app.get("/health", async (_, res) => res.json(await db.$queryRaw`select 1`));
app.get("/vat/:country", async (req, res) => res.json({ vat: await vat(req.params.country, 1000) }));
app.post("/charge", async (_, res) => res.send(await charge(1190)));
app.post("/remind/:name", async (req, res) => res.send(await reminder(req.params.name)));
app.put("/archive/:name", express.text({ type: "*/*" }), async (req, res) => {
  await archive(req.params.name, req.body);
  res.send("archived");
});
app.get("/debug-sentry", async (_, res) => {
  Sentry.captureException(new Error("is anybody listening"));
  res.json({ flushed: await Sentry.flush(10000) });
});
app.listen(process.env.PORT, () => console.log("listening on", process.env.PORT));
