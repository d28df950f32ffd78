import assert from "node:assert";
import test from "node:test";
import { price } from "./price.mjs";

test("shows euros", () => assert.equal(price(1250), "€12.50"));
