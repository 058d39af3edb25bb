<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<title>New books</title>
<id>$origin/feed.xml</id>
<author><name>The bookshop</name></author>
<updated>${updated}T00:00:00Z</updated>
$entries</feed>
