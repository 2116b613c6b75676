//! A helper for tables that are indexed by stream.

pub fn put_at<T>(table: &mut Vec<Option<T>>, index: usize, value: T) -> &mut T {
    if index >= table.len() {
        table.resize_with(index + 1, || None);
    }
    table[index].insert(value)
}
