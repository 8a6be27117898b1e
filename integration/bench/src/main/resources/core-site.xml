<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property>
    <name>fs.file.impl</name>
    <value>dev.frazil.bench.PlainFileSystem</value>
  </property>
</configuration>
