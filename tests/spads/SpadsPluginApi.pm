package SpadsPluginApi;

# Stands in for SPADS: it keeps what the plugin registers and sends.

use strict;
use warnings;

use Exporter qw(import);

our $VERSION = '1.0';

## no critic (ProhibitAutomaticExportation) SPADS exports them so.
our @EXPORT = qw(addLobbyCommandHandler addTimer getLobbyInterface getSpadsConf queueLobbyCommand
  removeLobbyCommandHandler removeTimer slog);
## use critic

my ( %handlers, $timer, @sent );

sub addLobbyCommandHandler    { my ($new) = @_;     %handlers = %{$new};         return }
sub addTimer                  { my (@given) = @_;   $timer    = $given[-1];      return }
sub queueLobbyCommand         { my ($command) = @_; push @sent, "@{$command}";   return }
sub removeLobbyCommandHandler { %handlers = (); return }
sub removeTimer               { undef $timer;   return }
sub getLobbyInterface         { return { users      => {} } }
sub getSpadsConf              { return { lobbyLogin => 'host' } }
sub slog                      { return }

sub receive {
    my ($line) = @_;
    my @parts  = split /[ ]/xms, $line, 2;
    return $handlers{ $parts[0] }->(@parts);
}

sub ring_timer { return $timer->() }
sub take_sent  { return [ splice @sent ] }

1;
