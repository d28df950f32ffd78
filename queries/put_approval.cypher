// What has a person approved?
UNWIND $rows AS row
OPTIONAL MATCH (old:Approval {key: row.key})
WITH row, old
WHERE old IS NULL
CREATE (:Approval {
  key: row.key, uid: row.uid, id: row.props.id, host: row.props.host, sources: row.props.sources,
  decision: row.props.decision, time: row.props.time, until: row.props.until, once: row.props.once,
  project: row.props.project, joins: row.props.joins
})
