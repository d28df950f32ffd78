import { Doings } from "./activity";
import { WayForward } from "./approvals";
import { Explanation } from "./explanation";
import { Await, Badge, CallText, Card } from "./parts";
import { href } from "./place";
import { useAnswer } from "./state";
import { headline, moment } from "./words";

export function DecisionPage({ id }: { id: string }) {
  return (
    <Await on={useAnswer("decision", { id })}>
      {({ decision: d, approvals, activity }) => (
        <article class="decision stack">
          <header>
            <h1><Badge of={d} /> {headline(d)}</h1>
            <p class="reason">{d.reason}</p>
            {d.observed && <p class="notice">vigild was only observing, so this was recorded and not enforced.</p>}
            <dl class="facts">
              <div><dt>When</dt><dd>{moment(d.time)}</dd></div>
              {d.rule && <div><dt>Rule</dt><dd><code>{d.rule}</code></dd></div>}
              <div><dt>Id</dt><dd><code>{d.id}</code></dd></div>
              {d.session && <div><dd><a href={href("sessions", { id: d.session, call: d.call })}>See the session</a></dd></div>}
            </dl>
          </header>
          <Explanation decision={d} linked><WayForward decision={d} approvals={approvals ?? []} /></Explanation>
          <Card title="The call">
            <CallText call={{ Tool: d.tool ?? "", Summary: d.summary ?? "" }} />
            {activity?.map((a) => <Doings activity={a} shown={d.id} />)}
          </Card>
        </article>
      )}
    </Await>
  );
}
