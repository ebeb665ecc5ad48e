"""OnlineHD on windows of a log and on texts, whose encoders bundle n-grams."""
