// What was this decision's influence network, and where was it cut?
MATCH (d:Decision {key: $key})
WITH d
MATCH (d)-[:WEIGHED]->(p)
OPTIONAL MATCH (p)-[f:FLOW]->(q)
WITH p, collect(CASE WHEN f IS NOT NULL THEN
  {position: f.position, from: p.position, to: q.position, kind: f.kind, cap: f.cap, cut: f.cut, hop: f.hop} END) AS flows
RETURN properties(p) AS node, flows
ORDER BY p.position
