# The Java host. It needs Maven and a JDK, 17 or later, and is the same on every platform.
JAVA_BUILD := bin/.java-build
JAVA_SOURCES := $(shell find java-host/src/main -name '*.java' 2>/dev/null)
JAVA_TESTS := $(shell find java-host/src/test -name '*.java' 2>/dev/null)
JAVA_HOST_JAR := bin/java-host/lockstep-java-host.jar
SHORT_JVM := -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
# The two warnings that are left out are about the manifests and annotations of Kafka's jars.
JAVAC := javac $(SHORT_JVM:%=-J%) --release 17 -proc:none -Xlint:all,-path,-classfile -Werror

.PHONY: java-host lint-java test-java dist-java-host

java-host: $(JAVA_HOST_JAR)

$(JAVA_HOST_JAR): $(JAVA_SOURCES) $(JAVA_BUILD)/host/.fetched
	rm -rf bin/java-host $(JAVA_BUILD)/classes
	$(JAVAC) -cp '$(JAVA_BUILD)/host/*' -d $(JAVA_BUILD)/classes $(JAVA_SOURCES)
	mkdir -p bin/java-host
	cp $(JAVA_BUILD)/host/*.jar bin/java-host
	jar $(SHORT_JVM:%=-J%) --create --file $@ -C $(JAVA_BUILD)/classes .

.PRECIOUS: $(JAVA_BUILD)/%/.fetched
$(JAVA_BUILD)/%/.fetched: java-host/pom.xml
	rm -rf $(@D)
	MAVEN_OPTS="-XX:TieredStopAtLevel=1 $$MAVEN_OPTS" mvn --batch-mode --quiet --file $< --activate-profiles $* \
		-DoutputDirectory="$(CURDIR)/$(@D)" dependency:copy-dependencies
	touch $@

# The compiler's warnings are errors already.
lint-java: java-host $(JAVA_BUILD)/checkstyle/.fetched
	java $(SHORT_JVM) -cp '$(JAVA_BUILD)/checkstyle/*' com.puppycrawl.tools.checkstyle.Main -c java-host/checkstyle.xml java-host/src

test-java: java-host $(JAVA_BUILD)/junit/.fetched
	rm -rf $(JAVA_BUILD)/tests
	$(JAVAC) -cp 'bin/java-host/*:$(JAVA_BUILD)/junit/*' -d $(JAVA_BUILD)/tests $(JAVA_TESTS)
	java $(SHORT_JVM) -cp 'bin/java-host/*:$(JAVA_BUILD)/junit/*:$(JAVA_BUILD)/tests' org.junit.platform.console.ConsoleLauncher \
		execute --scan-class-path $(JAVA_BUILD)/tests --fail-if-no-tests --disable-banner --details=summary

lint: lint-java
test-unit: test-java

# One archive for all platforms. It unpacks to the folder java-host, which a worker looks for beside itself.
JAVA_HOST_ARCHIVE = lockstep-$(VERSION)-java-host.tar.gz
ARCHIVES += $(JAVA_HOST_ARCHIVE)
dist: dist-java-host
dist-java-host: java-host
	mkdir -p "$(DIST)"
	tar -C bin --numeric-owner -czf "$(DIST)/$(JAVA_HOST_ARCHIVE)" java-host
