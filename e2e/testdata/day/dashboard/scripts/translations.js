import { mkdirSync, writeFileSync } from "node:fs";
import { loadEnv } from "vite";

const headers = { authorization: `Bearer ${loadEnv("development", ".", "").PHRASES_TOKEN}` };
const phrases = await (await fetch("https://api.phrases.example/v2/dashboard/de.json", { headers })).json();
mkdirSync("src/locales", { recursive: true });
writeFileSync("src/locales/de.json", JSON.stringify(phrases));
console.log(Object.keys(phrases).length, "phrases");
