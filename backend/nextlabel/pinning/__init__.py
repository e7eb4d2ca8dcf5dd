"""`nextlabel pin`: from what people know of defects to the front of the queue."""
