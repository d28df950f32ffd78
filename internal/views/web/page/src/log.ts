// A search of the log that grows at both ends: older on demand, and newer as decisions are made.
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import { ask, type Decision, type Search } from "./api";
import { messageOf, SharedContext } from "./state";

const screenful = 50;
/** A page that is left open drops what it has past this many rows, and starts again. */
const mostRows = 2000;

class Log {
  rows: Decision[] = [];
  /** The place of the log's last decision, which is 0 if there is none at all. */
  newest = 0;
  /** Where the search goes on: undefined before it began, and 0 at the end. */
  next?: number;
  searching = true;
  error?: string;
  abandoned = false;
  private queue = Promise.resolve();

  constructor(private search: Search, private user: number | undefined, private changed: () => void) {}

  /** Adds what was decided since the last look. */
  update() {
    this.then(async () => {
      const fresh: Decision[] = [];
      let newest: number | undefined, before: number | undefined;
      const mayChange = this.rows.some((d) => d.asked?.answer === "pending");
      while (!mayChange && this.next !== undefined && this.rows.length + fresh.length < mostRows) {
        const found = await ask("decisions", { ...this.search, after: this.newest, before }, this.user);
        fresh.push(...(found.decisions ?? []));
        [newest, before] = [newest ?? found.newest, found.next];
        if (!before) {
          [this.rows, this.newest] = [[...fresh, ...this.rows], newest];
          return;
        }
      }
      [this.rows, this.next] = [[], undefined];
      await this.extend();
    });
  }

  older() {
    this.then(() => this.extend());
  }

  private async extend() {
    this.searching = true;
    for (const wanted = this.rows.length + screenful; this.rows.length < wanted && this.next !== 0 && !this.abandoned; this.changed()) {
      const found = await ask("decisions", { ...this.search, before: this.next }, this.user);
      if (this.next === undefined) this.newest = found.newest;
      [this.rows, this.next] = [[...this.rows, ...(found.decisions ?? [])], found.next];
    }
  }

  private then(work: () => Promise<void>) {
    this.queue = this.queue.then(work).then(() => undefined, messageOf).then((error) => {
      [this.error, this.searching] = [error, false];
      this.changed();
    });
  }
}

export function useLog(search: Search): Log {
  const { user, version } = useContext(SharedContext);
  const [, redraw] = useState({});
  const log = useMemo(() => new Log(search, user?.uid, () => redraw({})), [JSON.stringify(search), user?.uid]);
  useEffect(() => () => void (log.abandoned = true), [log]);
  useEffect(() => log.update(), [log, version]);
  return log;
}
