export async function products() {
  const headers = { authorization: `Bearer ${process.env.CMS_TOKEN}` };
  return (await fetch(`${process.env.CMS_URL}/products.json`, { headers })).json();
}
