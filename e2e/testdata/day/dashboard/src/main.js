import { mapURL } from "./map.js";
import { total } from "./orders.js";

const orders = await (await fetch("/api/orders")).json();
document.querySelector("#app").innerHTML = `<h1>${total(orders)}</h1><img src="${mapURL(52.5, 13.4)}">`;
