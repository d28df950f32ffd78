export async function POST(request) {
  const sent = await fetch("https://api.resend.com/emails", {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.RESEND_API_KEY}` },
    body: JSON.stringify({ to: await request.text(), subject: "Welcome" }),
  });
  return new Response(await sent.text());
}
