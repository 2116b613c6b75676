package MusterResults;

# A SPADS plugin that reports the result of each rated game to Muster, and keeps the players of a
# queue's match from changing or stopping it. See docs/spads.md.

use strict;
use warnings;

use List::Util qw(any max uniq);
use SpadsPluginApi;

our $VERSION = '1.0';

my $RETRY_SECONDS = 30;
my ( $LOG_WARNING, $LOG_NOTICE ) = ( 2, 3 );

# Longer than Muster takes over a start, in case it gives one up before anyone has joined.
my $RESERVATION_SECONDS = 120;
my $TRUSTED_LEVEL       = 100;
my %IS_HARMLESS = map { $_ => 1 } '#skill', qw(callvote forcestart help list maplink notify pset resign ring
  stats status version vote whois);

sub getVersion              { return $VERSION }
sub getRequiredSpadsVersion { return '0.13.35' }

sub new {
    my ($class) = @_;
    my $self = bless {
        match            => undef,    # The number of the rated match that is being played.
        has_named_winner => 0,        # Some player's engine has.
        reserved_until   => 0,
        is_queue_game    => 0,
        unconfirmed      => [],       # Reports, oldest first. They outlast a lost connection.
        is_online        => 0,
        awaits_answer    => 0,
    }, $class;
    addTimer( 'retry', $RETRY_SECONDS, $RETRY_SECONDS, sub { $self->send_next } );
    addSpringCommandHandler(
        {
            SERVER_GAMEOVER => sub {
                my ( undef, undef, undef, @winners ) = @_;
                $self->{has_named_winner} ||= @winners;
                return 1;
            }
        }
    );
    $self->onLobbySynchronized if exists getLobbyInterface()->{users}{ getSpadsConf()->{lobbyLogin} };
    return $self;
}

sub onUnload {
    my ($self) = @_;
    removeTimer('retry');
    removeSpringCommandHandler( ['SERVER_GAMEOVER'] );
    removeLobbyCommandHandler( [qw(s.rating.match_started OK NO)] );
    slog( "Muster has not confirmed: $_", $LOG_WARNING ) for @{ $self->{unconfirmed} };
    return;
}

sub onLobbySynchronized {
    my ($self) = @_;
    addLobbyCommandHandler(
        {
            's.rating.match_started' => sub { return $self->hear_start(@_) },
            OK                       => sub { return $self->hear_answer(@_) },
            NO                       => sub { return $self->hear_answer(@_) },
        }
    );
    @{$self}{qw(is_online awaits_answer)} = ( 1, 0 );
    $self->send_next;
    return;
}

sub onLobbyDisconnected {
    my ($self) = @_;
    $self->{is_online} = 0;
    return;
}

sub preSpadsCommand {
    my ( $self, $command, undef, $user ) = @_;
    $self->{reserved_until} = time + $RESERVATION_SECONDS if $user eq 'Coordinator';
    my $is_reserved = time < $self->{reserved_until} || $self->{is_queue_game};
    return 1 if !$is_reserved || $IS_HARMLESS{$command} || $user eq 'Coordinator';
    return 1 if getUserAccessLevel($user) >= $TRUSTED_LEVEL;
    answer("The queue has set this match up, so !$command is not allowed.");
    return 0;
}

sub onLeftBattle {
    my ($self) = @_;
    $self->{reserved_until} = 0 if keys %{ getLobbyInterface()->{battle}{users} } <= 1;
    return;
}

sub onSpringStart {
    my ($self) = @_;
    $self->{is_queue_game}    = time < $self->{reserved_until};
    $self->{has_named_winner} = 0;
    return;
}

sub hear_start {
    my ( $self, undef, $match ) = @_;

    # A host that logs in again in mid-game is still playing the first match.
    $self->{match} //= $match;
    $self->report('none') if !getSpringPid();
    return 1;
}

sub onGameEnd {
    my ( $self, $game ) = @_;
    my $outcome = outcome($game);

    # SPADS also names no winner when the players' engines disagree.
    if ( $outcome eq 'draw' && $self->{has_named_winner} ) {
        my $match = delete $self->{match} // return;
        return slog( "Match $match is left to its players to report: they name different winners", $LOG_WARNING );
    }
    $self->report($outcome);
    return;
}

# After a crash of the engine, SPADS calls this without onGameEnd.
sub onSpringStop {
    my ($self) = @_;
    $self->{is_queue_game} = 0;
    $self->report('none');
    return;
}

sub report {
    my ( $self, $outcome ) = @_;
    my $match = delete $self->{match} // return;
    slog( "Match $match ended: $outcome", $LOG_NOTICE );
    push @{ $self->{unconfirmed} }, "$match $outcome";
    $self->send_next;
    return;
}

# One at a time, because an answer does not name its match.
sub send_next {
    my ($self) = @_;
    return if !$self->{is_online} || $self->{awaits_answer} || !@{ $self->{unconfirmed} };
    $self->{awaits_answer} = 1;
    queueLobbyCommand( [ 'c.rating.report', $self->{unconfirmed}[0] ] );
    return;
}

sub hear_answer {
    my ( $self, $verdict, @words ) = @_;
    my ( $command, $reason ) = split /\t/xms, "@words";
    return 1 if ( $command // q{} ) ne 'cmd=c.rating.report' || !$self->{awaits_answer};
    $self->{awaits_answer} = 0;
    if ( $verdict eq 'NO' ) {
        slog( "Muster refused \"$self->{unconfirmed}[0]\": $reason", $LOG_WARNING );
        return 1 if $reason =~ /try[ ]again/xms;
    }
    shift @{ $self->{unconfirmed} };
    $self->send_next;
    return 1;
}

# In Muster's words: "none", "draw", joint winners such as "0+2", or teams from best to worst.
sub outcome {
    my ($game) = @_;
    return 'none' if $game->{result} ne 'gameOver' || $game->{cheating};
    my @players = grep { $_->{allyTeam} ne q{} } @{ $game->{players} };
    my @winners = sort { $a <=> $b } uniq map { $_->{allyTeam} } grep { $_->{win} == 1 } @players;
    return 'draw' if !@winners;
    return join q{+}, @winners if @winners > 1;
    return join q{,}, @winners, ranked_losers( grep { $_->{win} != 1 } @players );
}

# Those who lasted longest come first. The list ends where their order is not known.
sub ranked_losers {
    my (@players) = @_;
    return if any { $_->{loseTime} eq q{} } @players;
    my %lasted;
    for my $player (@players) {
        my $team = $player->{allyTeam};
        $lasted{$team} = max( $lasted{$team} // 0, $player->{loseTime} );
    }
    my @teams = reverse sort { $lasted{$a} <=> $lasted{$b} } keys %lasted;
    my @ranked;
    while ( @teams > 1 && $lasted{ $teams[0] } > $lasted{ $teams[1] } ) {
        push @ranked, shift @teams;
    }
    return @ranked;
}

1;
