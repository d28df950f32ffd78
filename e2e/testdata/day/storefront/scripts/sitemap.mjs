import { mkdirSync, writeFileSync } from "node:fs";
import { products } from "../lib/cms.mjs";

const urls = (await products()).map(({ slug }) => `<url><loc>https://www.socks.example/${slug}</loc></url>`);
mkdirSync("public", { recursive: true });
writeFileSync("public/sitemap.xml", `<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">${urls.join("")}</urlset>\n`);
console.log(await (await fetch("https://ping.search.example/sitemap?site=www.socks.example")).text());
