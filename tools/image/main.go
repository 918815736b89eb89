// Command image makes Lockstep's container images from workers that are already built. It writes
// them as OCI archives, without a container engine, and lays out the same files for the Dockerfile.
package main

import (
	"os"

	"github.com/spf13/cobra"
)

func main() {
	var r release
	root := &cobra.Command{
		Use: "image", Short: "Make Lockstep's container images",
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		// Once the arguments are accepted, the usage does not explain a failure.
		PersistentPreRun: func(line *cobra.Command, _ []string) { line.SilenceUsage = true },
	}
	root.PersistentFlags().StringVar(&r.javaHost, "java-host", "", "the `FOLDER` of the Java host, for the image that has Java")

	archive := &cobra.Command{
		Use: "archive FILE WORKER...", Short: "Write an OCI archive with an image for each worker's platform", Args: cobra.MinimumNArgs(2),
		RunE: func(line *cobra.Command, args []string) error {
			return r.writeArchive(line.Context(), args[0], args[1:])
		},
	}
	archive.Flags().StringVar(&r.version, "version", "", "the `VERSION` in the image's tag and label")
	archive.Flags().StringVar(&r.commit, "commit", "", "the `COMMIT` in the image's label")
	archive.Flags().StringVar(&r.javaBase, "java-base", defaultJavaBase, "the `IMAGE` with a Java runtime that the Java host is added to")

	root.AddCommand(archive, &cobra.Command{
		Use: "files FOLDER WORKER", Short: "Write the files that the Dockerfile copies", Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error { return r.writeFiles(args[0], args[1]) },
	})
	if root.Execute() != nil {
		os.Exit(1)
	}
}
