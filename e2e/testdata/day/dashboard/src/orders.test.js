import { expect, test } from "vitest";
import { total } from "./orders.js";

test("adds up orders", () => expect(total([{ cents: 5 }, { cents: 7 }])).toBe(12));

test("staging answers", async () => {
  expect((await fetch("https://staging.socks.example/api/orders")).ok).toBe(true);
});
