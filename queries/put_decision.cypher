// What was decided?
UNWIND $rows AS row
OPTIONAL MATCH (old:Decision {key: row.key})
WITH row, old
WHERE old IS NULL
CREATE (:Decision {
  key: row.key, uid: row.uid, id: row.props.id, lookup: row.props.lookup, seq: row.props.seq,
  time: row.props.time, layer: row.props.layer, session: row.props.session, call: row.props.call,
  toolUseID: row.props.toolUseID, tool: row.props.tool, summary: row.props.summary, host: row.props.host,
  addr: row.props.addr, port: row.props.port, local: row.props.local, public: row.props.public,
  shared: row.props.shared, deadEnd: row.props.deadEnd,
  familiar: row.props.familiar, advice: row.props.advice, observed: row.props.observed,
  verdict: row.props.verdict, rule: row.props.rule, reason: row.props.reason, sources: row.props.sources,
  redact: row.props.redact, flow: row.props.flow, score: row.props.score, signals: row.props.signals,
  astray: row.props.astray, ruleSet: row.props.ruleSet, joins: row.props.joins, asked: row.props.asked
})
