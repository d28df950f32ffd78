import { useContext, useEffect, useState } from "preact/hooks";
import { ask, type Question } from "./api";
import { Problem } from "./parts";
import { messageOf, SharedContext, useAnswer } from "./state";

/** For how long after a question appears its buttons ignore clicks, which were meant for what stood there before. */
const settling = 600;

function Asked({ question, answer }: { question: Question; answer(choice: string): void }) {
  const [settled, setSettled] = useState(false);
  useEffect(() => void setTimeout(() => setSettled(true), settling), []);
  return (
    <section class={`card question ${question.stranger ? "deny" : "ask"}`} role="alert" aria-label="A question">
      <h2>{question.title}</h2>
      {question.text.split("\n").map((line) => {
        const colon = line.indexOf(": ");
        return <p><span class="faint">{line.slice(0, colon + 2)}</span>{line.slice(colon + 2)}</p>;
      })}
      <div class="row">
        {question.options.map((o) => <button disabled={!settled} onClick={() => answer(o.choice)}>{o.label}</button>)}
      </div>
    </section>
  );
}

/** The questions that wait for this user, above every page. */
export function Questions() {
  const { user, refresh } = useContext(SharedContext);
  const [problem, setProblem] = useState<string>();
  const open = useAnswer("questions", {}).value ?? [];
  const answer = (question: string, choice: string) =>
    ask("answer", { question, choice }, user?.uid)
      .then((receipt) => setProblem(receipt.counted ? undefined : receipt.text), (error) => setProblem(messageOf(error)))
      .then(refresh);
  return (
    <>
      {open.map((q) => <Asked key={q.id} question={q} answer={(choice) => answer(q.id, choice)} />)}
      <Problem text={problem} />
    </>
  );
}
