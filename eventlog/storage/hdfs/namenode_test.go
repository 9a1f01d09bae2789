package hdfs_test

import (
	"maps"
	"path"
	"slices"
	"time"
)

type node struct {
	isDir, open bool
	id, mode    int
	modified    int64
	blocks      []*block
}

// As in HDFS, the namenode learns of a block's length only when it is told.
type block struct {
	id, reported int
	data         []byte
}

func (c *cluster) call(method string, r fields) (answer fields, thrown string) {
	if c.standby {
		return nil, "org.apache.hadoop.ipc.StandbyException"
	}
	name := r.text("src")
	n := c.nodes[name]
	switch method {
	case "renewLease":
		return nil, ""
	case "getServerDefaults":
		return fields{"serverDefaults": fields{"blockSize": blockSize, "replication": 1}}, ""
	case "getReplicaVisibleLength":
		return fields{"length": len(c.blocks[r.part("block").number("blockId")].data)}, ""
	case "updateBlockForPipeline":
		b := c.blocks[r.part("block").number("blockId")]
		b.reported = len(b.data)
		return nil, ""
	case "getFileInfo":
		if name == "/private" {
			return nil, "org.apache.hadoop.security.AccessControlException"
		}
		if n == nil {
			return nil, ""
		}
		return fields{"fs": c.status("", n)}, ""
	case "mkdirs":
		for ; c.nodes[name] == nil; name = path.Dir(name) {
			c.nodes[name] = &node{isDir: true, mode: r.part("masked").number("perm")}
		}
		return fields{"result": true}, ""
	case "create":
		if name == "/full" {
			return nil, "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException"
		}
		if n != nil {
			return nil, "org.apache.hadoop.fs.FileAlreadyExistsException"
		}
		c.nodes[name] = &node{open: true, id: len(c.conns), mode: r.part("masked").number("perm"), modified: time.Now().UnixMilli()}
		return fields{"fs": c.status("", c.nodes[name])}, ""
	}
	if n == nil {
		return nil, "java.io.FileNotFoundException"
	}
	return c.callOn(n, method, r)
}

func (c *cluster) callOn(n *node, method string, r fields) (answer fields, thrown string) {
	name := r.text("src")
	switch method {
	case "getListing":
		children := c.children(name, string(r.bytes("startAfter")))
		page := children[:min(len(children), 1000)]
		return fields{"dirList": fields{"partialListing": page, "remainingEntries": len(children) - len(page)}}, ""
	case "getBlockLocations":
		var found []fields
		for i, b := range n.blocks {
			if i == 0 || i*blockSize < r.number("length") {
				found = append(found, c.locate(b, i))
			}
		}
		return fields{"locations": fields{"blocks": found, "underConstruction": n.open}}, ""
	case "addBlock":
		b := &block{id: len(c.blocks)}
		c.blocks, n.blocks = append(c.blocks, b), append(n.blocks, b)
		return fields{"block": c.locate(b, len(n.blocks)-1)}, ""
	case "fsync":
		if length := r.number("lastBlockLength"); length > 0 {
			n.blocks[len(n.blocks)-1].reported = length
		}
		return nil, ""
	case "complete":
		wasOpen := n.open // the first try comes before the datanode's report
		n.open, n.modified = false, time.Now().UnixMilli()
		return fields{"result": !wasOpen || len(n.blocks) < 2}, ""
	case "rename2":
		delete(c.nodes, name)
		c.nodes[r.text("dst")] = n
		return nil, ""
	case "delete":
		if len(c.children(name, "")) > 0 {
			return nil, "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException"
		}
		delete(c.nodes, name)
		return fields{"result": true}, ""
	}
	panic("the test cluster lacks " + method)
}

func (c *cluster) children(dir, after string) (found []fields) {
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		if name != dir && path.Dir(name) == dir && path.Base(name) > after {
			found = append(found, c.status(path.Base(name), c.nodes[name]))
		}
	}
	return found
}

func (c *cluster) status(name string, n *node) fields {
	length := 0
	for _, b := range n.blocks {
		length += b.reported
	}
	status := fields{
		"path": []byte(name), "fileType": "IS_FILE", "fileId": n.id, "length": length, "blocksize": blockSize,
		"modification_time": n.modified,
	}
	if n.isDir {
		status["fileType"] = "IS_DIR"
	} else if c.striped {
		status["ecPolicy"] = fields{}
	}
	return status
}

func (c *cluster) locate(b *block, index int) fields {
	return fields{
		"b": fields{"blockId": b.id, "numBytes": b.reported}, "offset": index * blockSize,
		"locs": []fields{{"id": fields{"ipAddr": "127.0.0.1", "xferPort": c.address.Port, "ipcPort": c.address.Port}}},
	}
}
