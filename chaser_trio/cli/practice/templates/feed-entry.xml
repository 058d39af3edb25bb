<entry>
  <title>$title</title>
  <id>$origin/book/$id</id>
  <link href="$origin/book/$id"/>
  <updated>${updated}T00:00:00Z</updated>
</entry>
