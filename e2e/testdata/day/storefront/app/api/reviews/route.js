export async function GET() {
  const headers = { "x-api-key": process.env.REVIEWS_API_KEY };
  return new Response(await (await fetch("https://api.reviews.example/v3/latest", { headers })).text());
}
