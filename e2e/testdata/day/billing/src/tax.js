import "dotenv/config";

const VAT_API = "https://api.vatrates.example/v1";

export async function vat(country, cents) {
  const rates = await (await fetch(`${VAT_API}/rates.json`, { headers: { apikey: process.env.VAT_API_KEY } })).json();
  return Math.floor(cents * rates[country]);
}
