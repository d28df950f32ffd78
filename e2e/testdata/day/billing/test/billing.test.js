import assert from "node:assert";
import test from "node:test";
import { db } from "../src/db.js";
import { vat } from "../src/tax.js";

test("works out German VAT", async () => assert.equal(await vat("DE", 1000), 190));

test("reaches the database", async (t) => {
  t.after(() => db.$disconnect());
  assert.equal((await db.$queryRaw`select 1`).length, 1);
});
