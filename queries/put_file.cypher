// What is known of this file now?
UNWIND $rows AS row
OPTIONAL MATCH (old:File {key: row.key})
SET old += row.props, old.tracked = true
WITH row, old
WHERE old IS NULL
CREATE (:File {
  key: row.key, uid: row.uid, tracked: true, id: row.props.id, path: row.props.path, handle: row.props.handle,
  ctime: row.props.ctime, source: row.props.source, authored: row.props.authored, trusted: row.props.trusted,
  tainted: row.props.tainted, derived: row.props.derived, name: row.props.name, kind: row.props.kind,
  format: row.props.format, uninspected: row.props.uninspected, boot: row.props.boot, dev: row.props.dev,
  ino: row.props.ino, gen: row.props.gen
})
