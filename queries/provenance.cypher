// Which call read each of these values last?
// The last reader is kept on the value, so its other readers are never visited.
UNWIND $keys AS key
MATCH (v:Value {key: key})
WITH v
OPTIONAL MATCH (c:Call {key: v.readerKey})
RETURN v.id AS value, properties(c) AS reader
