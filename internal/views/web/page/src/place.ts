import { useState } from "preact/hooks";
import { useWindow } from "./state";

export type Params = Record<string, string | undefined>;

/** Where a person is. It is all in the address, so that reloading and going back work. */
export interface Place { page: string; params: Params }

export function href(page: string, params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => !!pair[1])).toString();
  return `#${page}${query && "?"}${query}`;
}

/** Goes somewhere without adding to the browser's history. */
export function replace(page: string, params: Params) {
  history.replaceState(null, "", href(page, params));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

function here(): Place {
  const [page, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { page: page || "decisions", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(here);
  useWindow("hashchange", () => setPlace(here()));
  return place;
}

/** Reads a count from the address. */
export const counted = (text?: string) => Math.max(0, Math.trunc(Number(text)) || 0);
