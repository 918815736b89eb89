<?xml version="1.0" encoding="UTF-8"?>
<!-- The project in which Maven unpacks Elasticsearch. The installer names the archive. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lockstep</groupId>
  <artifactId>testbed-elasticsearch</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
</project>
