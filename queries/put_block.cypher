// Which hosts has a person blocked for good?
UNWIND $rows AS row
OPTIONAL MATCH (old:Block {key: row.key})
DELETE old
WITH row
CREATE (:Block {
  key: row.key, uid: row.uid, id: row.props.id, host: row.props.host, project: row.props.project,
  decision: row.props.decision, time: row.props.time
})
