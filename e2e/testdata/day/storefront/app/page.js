import { products } from "../lib/cms.mjs";
import { price } from "../lib/price.mjs";
import Buy from "./buy";

export default async function Home() {
  return (
    <main>
      <h1>Our socks</h1>
      {(await products()).map((product) => (
        <p key={product.slug}>
          {product.name} {price(product.cents)} <Buy slug={product.slug} />
        </p>
      ))}
    </main>
  );
}
