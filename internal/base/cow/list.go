package cow

// EditList replaces the list under a key by what edit makes of it, and deletes the key if that is
// empty. Other copies of the table share the old list, so edit must not modify it.
func EditList[K comparable, V any](now *Epoch, table *Table[K, []V], key K, edit func([]V) []V) {
	list, _ := table.Get(key)
	if list = edit(list); len(list) == 0 {
		table.Delete(now, key)
		return
	}
	table.Set(now, key, list)
}
