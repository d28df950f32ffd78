// What does this source hold now?
UNWIND $rows AS row
OPTIONAL MATCH (old:Source {key: row.key})
SET old += row.props, old.judged = true
WITH row, old
WHERE old IS NULL
CREATE (:Source {
  key: row.key, uid: row.uid, judged: true, id: row.props.id, label: row.props.label,
  secrets: row.props.secrets, named: row.props.named, project: row.props.project,
  tracking: row.props.tracking, gone: row.props.gone
})
