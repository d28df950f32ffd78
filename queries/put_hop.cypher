// Through which call, process, file or value did a source's secrets pass?
UNWIND $rows AS row
OPTIONAL MATCH (old:Hop {key: row.key})
SET old += row.props
WITH row, old
WHERE old IS NULL
CREATE (:Hop {
  key: row.key, uid: row.uid, id: row.props.id, previous: row.props.previous, source: intern(row.props.source),
  kind: intern(row.props.kind), subject: row.props.subject, label: row.props.label, time: row.props.time
})
