// What became of the questions that people were asked?
UNWIND $rows AS row
MATCH (d:Decision {lookup: row.lookup})
WHERE d.uid = row.uid AND d.id = row.decision
SET d.verdict = row.verdict, d.reason = row.reason, d.advice = row.advice, d.asked = row.asked
